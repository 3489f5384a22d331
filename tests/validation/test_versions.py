import hashlib
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from fairgate import example, validation
from fairgate.errors import InputError
from tests.conftest import require_module, require_program
from tests.object_storage import bucket  # noqa: F401


def reading(project, **settings):
    data = project.config.data.model_copy(update=settings)
    return replace(project, config=project.config.model_copy(update={"data": data}))


def dvc(project, *arguments):
    subprocess.run([sys.executable, "-m", "dvc", *arguments], cwd=project.root, check=True, capture_output=True)


def test_the_version_is_the_digest_of_the_bytes(project):
    frame, version = validation.load(project)
    assert version.sha256 == hashlib.sha256((project.root / "data/cohort.csv").read_bytes()).hexdigest()
    assert version.dvc_hash in (project.root / "data.dvc").read_text()
    assert version.rows == len(frame) == 1000


def test_changed_data_stops_until_it_is_recorded_even_in_a_fresh_clone(project):
    shutil.rmtree(project.root / ".dvc/cache")
    before = validation.load(project)[1]
    example.cohort(1100).to_csv(project.root / "data/cohort.csv", index=False)
    with pytest.raises(InputError, match="dvc add data"):
        validation.load(project)
    dvc(project, "add", "data")
    after = validation.load(project)[1]
    assert after.rows == 1100 and after.sha256 != before.sha256 and after.dvc_hash != before.dvc_hash


@pytest.mark.parametrize(
    ("path", "cause"), [("data/other.csv", "other.csv does not exist"), ("../cohort.csv", "is not versioned")]
)
def test_missing_or_unversioned_data_is_refused(project, path, cause):
    with pytest.raises(InputError, match=cause):
        validation.load(reading(project, path=path))


@pytest.mark.slow
def test_data_comes_from_a_remote_at_a_git_revision(project, bucket):  # noqa: F811
    require_module("dvc_s3")
    git = [require_program("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    first = validation.load(project)[1]
    dvc(project, "remote", "add", "--default", "team", f"{bucket}/dvc")
    dvc(project, "push")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "First data"], ["tag", "first"]):
        subprocess.run([*git, *arguments], cwd=project.root, check=True, capture_output=True)
    shutil.rmtree(project.root / ".dvc/cache")
    example.cohort(1200).to_csv(project.root / "data/cohort.csv", index=False)

    version = validation.load(reading(project, revision="first"))[1]
    assert (version.sha256, version.revision) == (first.sha256, "first")
    with pytest.raises(InputError, match="'absent'"):
        validation.load(reading(project, revision="absent"))


@pytest.mark.slow
def test_data_comes_from_object_storage(project, bucket):  # noqa: F811
    require_module("s3fs").S3FileSystem(skip_instance_cache=True).put(
        str(project.root / "data/cohort.csv"), f"{bucket}/cohort.csv"
    )
    assert (
        validation.load(reading(project, path=f"{bucket}/cohort.csv"))[1].sha256 == validation.load(project)[1].sha256
    )
    with pytest.raises(InputError, match=r"absent\.csv"):
        validation.load(reading(project, path=f"{bucket}/absent.csv"))
