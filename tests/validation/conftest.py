import pytest

from fairgate import example
from fairgate.project import ProjectFiles
from fairgate.scaffold import InitOptions, create


@pytest.fixture
def project(tmp_path):
    data = tmp_path / "cohort.csv"
    example.cohort(1000).to_csv(data, index=False)
    answers = InitOptions("clinic", "diagnosis", ["sex"], example.DISEASE, subject="patient_id", drop=["visit_date"])
    return ProjectFiles.open(create(tmp_path / "my project", data, answers).root)
