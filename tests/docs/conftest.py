import shutil

import pytest

import fresh


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An install of this build. Naming the component leaves the developer's manifest alone."""
    root = tmp_path_factory.mktemp("prefix")
    fresh.run_command(
        "cmake", "--install", fresh.BUILD, "--component=Unspecified", "--prefix", root
    )
    yield root
    shutil.rmtree(root)
