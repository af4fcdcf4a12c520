import os
import signal

import pytest
from hypothesis import settings

# Left alone, these libraries look for cloud metadata servers and credentials.
os.environ.update(
    NO_GCE_CHECK="true",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    STORAGE_EMULATOR_HOST="http://127.0.0.1:9",
    TF_CPP_MIN_LOG_LEVEL="3",
)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell starts background jobs with SIGINT ignored, and the builds that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("quick", max_examples=150, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
pytest.register_assert_rewrite("helpers", "model")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A case takes seconds if it starts worker processes or reads the real data."""
    for item in items:
        if "--workers" in item.name or "data" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True, scope="session")
def without_beam():
    """A build in the tests' own process runs the chain without Beam, unless it names its `workers`.

    Those that do, and all that use `helpers.shell`, take the path that users' builds take.
    """
    from direct import run_directly
    from shardwright.pipeline.runners import driver

    drive_in_child = driver.drive_in_child

    def drive(job, workers, on_counts):
        if job.options.workers:
            drive_in_child(job, workers, on_counts)
        else:
            run_directly(job, on_counts)

    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(driver, "drive_in_child", drive)
        yield


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data():
    from helpers import ROOT

    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data in ../shared/data is absent")
    return folder
