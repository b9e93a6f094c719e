#!/usr/bin/env python3
"""Fails if a program built against the last release could not use this library.

abidiff compares the functions and the types that they reach. Its own rule for fields added at the
end of a struct would hide every other change to that struct, so such fields are cut from the
library's description first, and nothing is suppressed. abidiff cannot see constants, and lets a
field be renamed or a released version node grow, so those are checked here.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

HERE = Path(__file__).absolute().parent
INTERFACE = HERE / "libspillway.xml"
CONSTANTS = HERE / "constants.txt"

ABIDW = [
    *("abidw", "--drop-private-types", "--exported-interfaces-only", "--type-id-style", "hash"),
    *("--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--short-locs"),
    *("--no-elf-needed", "--no-parameter-names", "--no-architecture"),
]
# The library allocates these, so they may grow with no struct_size.
LIBRARY_OWNED = {"spw_job"}


def output(*command: str | Path, given: str = "") -> str:
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed")
    return done.stdout


def describe(library: Path, headers: Path) -> str:
    text = output(*ABIDW, "--headers-dir", headers, library)
    if "<function-decl" not in text:
        sys.exit(f"{library} has no debug information, so its types cannot be compared")
    return text


def list_constants(headers: Path) -> str:
    """A line for each enumerator and macro, with its value."""
    source = "".join(f'#include "{path}"\n' for path in sorted(headers.glob("spillway/*.h")))
    compiler = ("cc", f"-I{headers}", "-xc", "-")
    names = set(re.findall(r"\bSPW_\w+\b(?!\()", output(*compiler, "-E", "-dD", given=source)))
    names = names - {"SPW_API", "SPW_VERSION"} | {"SPW_SIZE_PERCENT(100)"}
    lines = (f'printf("{name} %#llx\\n", (unsigned long long)({name}));' for name in sorted(names))
    with tempfile.TemporaryDirectory() as directory:
        program = f"#include <stdio.h>\n{source}int main(void) {{{''.join(lines)}}}"
        output(*compiler, "-o", f"{directory}/list", given=program)
        return output(f"{directory}/list")


def structs(interface: Element) -> list[Element]:
    return interface.findall(".//class-decl[@size-in-bits]")


def fields(struct: Element) -> list[str]:
    return [field.attrib["name"] for field in struct.findall("data-member/var-decl")]


def cut_added_fields(struct: Element, released: Element) -> None:
    size, names = released.attrib["size-in-bits"], fields(released)
    may_grow = names[0] == "struct_size" or released.get("name") in LIBRARY_OWNED
    if may_grow and fields(struct)[: len(names)] == names:
        for member in struct.findall("data-member")[len(names) :]:
            if int(member.attrib["layout-offset-in-bits"]) >= int(size):
                struct.remove(member)
                struct.set("size-in-bits", size)


def breaks_in_types(released: Element, current: Element) -> Iterator[str]:
    by_name = {struct.attrib["name"]: struct for struct in structs(released)}
    for struct in structs(current):
        if (old := by_name.get(struct.attrib["name"])) is not None:
            cut_added_fields(struct, old)
            for name in sorted(set(fields(old)) - set(fields(struct))):
                yield f"{struct.attrib['name']} has lost the field {name}"
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(ElementTree.tostring(current, encoding="unicode"))
        file.flush()
        command = ["abidiff", "--no-default-suppression", "--no-added-syms", INTERFACE, file.name]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        yield f"abidiff finds:\n{done.stdout}{done.stderr}"


def breaks_in_versions(released: Element, current: Element) -> Iterator[str]:
    old, new = (
        {(symbol.get("name"), symbol.get("version")) for symbol in each.iter("elf-symbol")}
        for each in (released, current)
    )
    closed = {None, *(node for _, node in old)}
    for name, node in sorted(new - old, key=str):
        if node in closed:
            yield f"{name} is new, so it needs a new version node in lib/spillway.map"


def breaks_in_constants(current: str) -> Iterator[str]:
    values = dict(line.split() for line in current.splitlines())
    for name, value in map(str.split, CONSTANTS.read_text().splitlines()):
        if values.get(name) != value:
            yield f"{name} was {value}, and is now {values.get(name, 'gone')}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("library", type=Path, help="built with debug information")
    parser.add_argument("--headers", type=Path, default=HERE.parents[1] / "include")
    parser.add_argument("--renew", action="store_true", help="if it passes, make it the baseline")
    arguments = parser.parse_args()
    headers = arguments.headers.absolute()
    interface, constants = describe(arguments.library, headers), list_constants(headers)

    if INTERFACE.exists() or not arguments.renew:
        released, current = map(ElementTree.fromstring, (INTERFACE.read_text(), interface))
        breaks = [
            *breaks_in_types(released, current),
            *breaks_in_versions(released, current),
            *breaks_in_constants(constants),
        ]
        if breaks:
            sys.exit("\n".join(["This breaks the last release's ABI.", *dict.fromkeys(breaks)]))
        print("The ABI is that of the last release, or adds to it.")
    if arguments.renew:
        INTERFACE.write_text(interface)
        CONSTANTS.write_text(constants)


if __name__ == "__main__":
    main()
