import os

import pytest

# dbt reports its use, and looks for a newer version, unless told not to.
os.environ |= {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}

from dbt.tests.fixtures.project import *  # noqa: F403
from dbt_common.behavior_flags import BehaviorFlagRendered
from dbt_common.tests import enable_test_caching

from support.dbt_project import Project

# Parsed macros are kept by their text, as dbt's own fixtures have it.
enable_test_caching()
# To name a module in a warning, dbt would search all modules for each flag of each run.
BehaviorFlagRendered._default_source = staticmethod(lambda: "dbt")


@pytest.fixture(scope="class")
def dbt_profile_target(tmp_path_factory):
    root = tmp_path_factory.mktemp("warehouse")
    return {"type": "lakefeed", "threads": 4, "database": "dbt", "root_path": str(root)}


@pytest.fixture(scope="class")
def logs_dir(tmp_path_factory):
    """dbt's own fixture would write into the checkout."""
    folder = str(tmp_path_factory.mktemp("logs"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DBT_LOG_PATH", folder)
        yield folder


@pytest.fixture
def dbt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def pytest_itemcollected(item):
    """The tests of a class share a project, so one process runs them."""
    if item.cls:
        item.add_marker(pytest.mark.xdist_group(item.cls.__name__))
