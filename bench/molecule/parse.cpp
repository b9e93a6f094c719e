// The only C++ on the CPU path. It keeps to the parts of gemmi that are the same from 0.5 to 0.7.
#include "parse.h"

#include "fail.h"
#include <algorithm>
#include <array>
#include <cmath>
#include <gemmi/cif.hpp>
#include <gemmi/numb.hpp>
#include <gemmi/pdb.hpp>
#include <set>
#include <string_view>

namespace {

namespace cif = gemmi::cif;

struct Site {
    std::string chain, number, residue, atom;
    bool alternate;
    std::array<double, 3> position;
};

class Collector {
  public:
    explicit Collector(structure *molecule) : molecule_(molecule) {
    }

    bool add(const Site &site) {
        // Not keyed by residue name: alternate locations may be of different amino acids.
        if (site.alternate &&
            !seen_.insert(site.chain + ' ' + site.number + ' ' + site.atom).second)
            return true;
        return structure_add(molecule_, site.chain.c_str(), site.number.c_str(),
                             site.residue.c_str(), site.position.data());
    }

  private:
    structure *molecule_;
    std::set<std::string> seen_;
};

bool read_pdb(structure *molecule, const char *text, const char *path) {
    const gemmi::Structure parsed = gemmi::read_pdb_from_memory(text, std::strlen(text), path);
    // gemmi gathers residues with equal numbers, as when a box of water counts past 9999.
    std::vector<gemmi::const_CRA> atoms;
    for (gemmi::const_CRA atom : parsed.models.at(0).all())
        atoms.push_back(atom);
    std::sort(atoms.begin(), atoms.end(),
              [](const auto &a, const auto &b) { return a.atom->serial < b.atom->serial; });

    Collector collector(molecule);
    return std::all_of(atoms.begin(), atoms.end(), [&](const gemmi::const_CRA &at) {
        return collector.add({at.chain->name.empty() ? at.residue->segment : at.chain->name,
                              at.residue->seqid.str(),
                              at.residue->name,
                              at.atom->name,
                              at.atom->has_altloc(),
                              {at.atom->pos.x, at.atom->pos.y, at.atom->pos.z}});
    });
}

// The atom table is read directly, because gemmi's structure reader finds no atoms in a file that
// lacks any of a dozen columns, and modelling programs leave several out. Where the archive has two
// columns for a label, the author's comes first, since that is the one in the PDB file.
enum Column {
    X,
    MODEL = X + 3,
    ALTERNATE,
    INSERTION,
    CHAIN,
    NUMBER = CHAIN + 2,
    RESIDUE = NUMBER + 2,
    ATOM = RESIDUE + 2
};

cif::Table find_atoms(cif::Block &block) {
    return block.find("_atom_site.",
                      {"Cartn_x", "Cartn_y", "Cartn_z", "?pdbx_PDB_model_num", "?label_alt_id",
                       "?pdbx_PDB_ins_code", "?auth_asym_id", "?label_asym_id", "?auth_seq_id",
                       "?label_seq_id", "?auth_comp_id", "?label_comp_id", "?auth_atom_id",
                       "?label_atom_id"});
}

std::string value(const cif::Table::Row &row, int column) {
    return row.has2(column) ? row.str(column) : "";
}

std::string label(const cif::Table::Row &row, int column) {
    return value(row, row.has2(column) ? column : column + 1);
}

bool read_atom_table(structure *molecule, cif::Table &table, const char *path) {
    Collector collector(molecule);
    const std::string model = value(table[0], MODEL);
    size_t count = 0;
    for (const cif::Table::Row row : table) {
        count++;
        if (value(row, MODEL) != model)
            continue;
        Site site{label(row, CHAIN),   label(row, NUMBER) + value(row, INSERTION),
                  label(row, RESIDUE), label(row, ATOM),
                  row.has2(ALTERNATE), {}};
        for (int axis = 0; axis < 3; axis++) {
            site.position[axis] = cif::as_number(value(row, X + axis));
            if (!(std::fabs(site.position[axis]) <= MAX_COORDINATE))
                return FAIL("%s: atom %zu: the %c coordinate \"%.20s\" is not a number within %g",
                            path, count, "xyz"[axis], row[X + axis].c_str(), MAX_COORDINATE);
        }
        if (!collector.add(site))
            return false;
    }
    return true;
}

// A cut between two rows leaves valid CIF. But the archive closes every table with a line of "#".
bool cut_between_rows(const cif::Block &block, std::string_view text) {
    if (!block.has_tag("_audit_conform.dict_name") || text.find("\n#") == std::string_view::npos)
        return false;
    const cif::Item &last = block.items.back();
    return last.type == cif::ItemType::Loop && last.loop.has_tag("_atom_site.Cartn_x") &&
           text.find("\n#", text.rfind("_atom_site.")) == std::string_view::npos;
}

bool read_mmcif(structure *molecule, const char *text, const char *path) {
    cif::Document document = cif::read_memory(text, std::strlen(text), path);
    for (cif::Block &block : document.blocks) {
        cif::Table table = find_atoms(block);
        if (table.length() == 0)
            continue;
        if (cut_between_rows(block, text))
            return FAIL("%s: the file is truncated: its table of atoms has no closing \"#\"", path);
        return read_atom_table(molecule, table, path);
    }
    return FAIL("%s: no atoms: _atom_site.Cartn_x, _y and _z are missing, or the file is truncated",
                path);
}

} // namespace

bool parse_pdb(structure *molecule, const char *text, const char *path) {
    try {
        return read_pdb(molecule, text, path);
    } catch (const std::exception &error) {
        return FAIL("%s: malformed PDB: %s", path, error.what());
    }
}

bool parse_mmcif(structure *molecule, const char *text, const char *path) {
    try {
        return read_mmcif(molecule, text, path);
    } catch (const std::exception &error) {
        return FAIL("malformed or truncated mmCIF: %s", error.what()); // names the file and line
    }
}
