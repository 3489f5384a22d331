"""Tests how the mix of sexes and ages in training changes leukaemia subtyping, on 189 real patients.

    python -m examples.composition aml_patients.csv aml-project [--bags]

The table is the patient metadata of the AML-Cytomorphology_MLL_Helmholtz collection (Hehr et al. 2023), which The
Cancer Imaging Archive offers at https://doi.org/10.7937/6PPE-4020. It has each patient's manual cell counts, and no
images. So the bags are semi-synthetic: real patients and real counts, with made-up features for each cell.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from examples.projects import fairgate, new_project, parse_arguments
from fairgate import tables

CELLS_A_BAG = 100
CELL_FEATURES = 12
CELL_NOISE = 0.5


def read_patients(data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Who each patient is, and the percentage of each type of cell in their blood smear."""
    table = tables.read(data)
    patients = table[["patient_id", "age", "bag_label"]].assign(sex=table["sex_1f_2m"].map({1: "female", 2: "male"}))
    return patients, table.filter(like="pb_").drop(columns="pb_total").fillna(0)


def semi_synthetic_bags(patients: pd.DataFrame, counts: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """One row a cell. Its type is drawn from the patient's counts; its features are that type's, plus noise."""
    random = np.random.default_rng(seed)
    looks = random.normal(size=(counts.shape[1], CELL_FEATURES))
    types = np.concatenate([random.choice(len(row), CELLS_A_BAG, p=row / row.sum()) for row in counts.to_numpy()])
    cells = pd.DataFrame(random.normal(looks[types], CELL_NOISE)).add_prefix("feature_")
    return patients.loc[patients.index.repeat(CELLS_A_BAG)].reset_index(drop=True).join(cells)


def write_project(data: Path, folder: Path, bags: bool) -> None:
    patients, counts = read_patients(data)
    settings = {"composition": {"test_share": 0.35}}  # leaves every age band enough people to be shown
    if bags:
        settings |= {"bags": {"id": "patient_id"}, "data": {"synthetic": True}}
    options = ["--label", "bag_label", "--group", "sex", "--subject", "patient_id", "--drop", "age"]
    rows = semi_synthetic_bags(patients, counts) if bags else patients.join(counts)
    new_project(folder, rows, [*options, "--name", "aml-semi-synthetic" if bags else "aml"], settings, policy={})


def main() -> None:
    arguments = parse_arguments(__doc__, "--bags", "use the attention model, on semi-synthetic bags")
    write_project(arguments.data, arguments.folder, arguments.bags)
    for attribute in ("sex", "age"):
        fairgate("study", "composition", "--attribute", attribute, "--project", arguments.folder)
    fairgate("run", "--project", arguments.folder)


if __name__ == "__main__":
    main()
