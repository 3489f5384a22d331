"""Runs a project's Great Expectations suites, keeping counts and never values."""

import json
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from fairgate.errors import InputError
from fairgate.records.data import ExpectationResult

_COUNTS_ONLY = {"result_format": "BASIC", "partial_unexpected_count": 0}


def run_suites(folder: Path, frame: pd.DataFrame) -> list[ExpectationResult]:
    context = gx.get_context(
        mode="ephemeral",
        project_config=DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(),
            progress_bars=ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        ),
    )
    suites = {path.stem: _read_suite(path) for path in sorted(folder.glob("*.json"))}
    if not any(suite.expectations for suite in suites.values()):
        raise InputError(f"{folder} holds no expectations. Add a suite as JSON; `fairgate init` writes a first one.")
    asset = context.data_sources.add_pandas("project").add_dataframe_asset("data")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    return [
        ExpectationResult(
            suite=name,
            expectation=result.expectation_config.type,
            column=result.expectation_config.kwargs.get("column"),
            passed=bool(result.success),
            unexpected_rows=result.result.get("unexpected_count"),
        )
        for name, suite in suites.items()
        for result in batch.validate(suite, result_format=_COUNTS_ONLY).results
    ]


def _read_suite(path: Path) -> Any:
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        # One by one: given them all, the suite skips a misspelt expectation with only a line in its log.
        expectations = [ExpectationConfiguration(**one).to_domain_obj() for one in content["expectations"]]
        return gx.ExpectationSuite(**content | {"expectations": expectations})
    except (ValueError, TypeError, KeyError, GreatExpectationsError) as error:
        raise InputError(f"{path} is not a Great Expectations suite: {error.__cause__ or error}") from None
