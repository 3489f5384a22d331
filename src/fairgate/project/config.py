"""fairgate.toml: the ML team's settings. Those that can change a verdict are entered with the policy."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fairgate.policy.model import HELD_OUT, Roles
from fairgate.project.monitor_settings import MonitorSettings
from fairgate.project.registry_settings import RegistrySettings
from fairgate.project.search_settings import SearchSettings
from fairgate.project.study_settings import BagSettings, CompositionSettings, UnderdiagnosisSettings
from fairgate.schema import Record, Value
from fairgate.values import name_key, value_key


class DataSettings(Record):
    path: str | None = None  # None in a project that only gates models trained elsewhere
    revision: str | None = None  # a git revision whose data comes from the DVC remote
    label: str
    positive: Value | None = None
    subject: str | None = None
    weight: str | None = None
    time: str | None = None  # the latest rows are then held out, and not random ones
    attributes: str | None = None  # a second table that holds the groups, which is joined by `id`
    id: str | None = None
    features: tuple[str, ...] = ()  # empty for every column that has no other role
    drop: tuple[str, ...] = ()
    accept_leaks: tuple[str, ...] = ()
    held_out: float = Field(HELD_OUT, gt=0, lt=1)
    synthetic: bool = False

    @model_validator(mode="after")
    def _attributes_can_be_joined(self) -> Self:
        if self.attributes and not self.id:
            raise ValueError("`attributes` needs `id`, the column that joins that table to the rows")
        return self


class Config(Record):
    format: Literal[1] = 1
    name: str = Field(pattern=r"^\w[\w.-]*$")  # of the registered model; it also names files
    seed: int = Field(0, ge=0, lt=2**32)
    data: DataSettings
    search: SearchSettings = SearchSettings()
    registry: RegistrySettings = RegistrySettings()
    monitor: MonitorSettings = MonitorSettings()
    underdiagnosis: UnderdiagnosisSettings | None = None
    bags: BagSettings | None = None
    composition: CompositionSettings = CompositionSettings()

    @model_validator(mode="after")
    def _search_applies(self) -> Self:
        if (self.bags or self.underdiagnosis) and (self.search.estimator or self.search.operating_point.is_set):
            raise ValueError(
                "[bags] and [underdiagnosis] train models of their own, so [search] takes no estimator, "
                "selection_rate, threshold or costs"
            )
        return self

    @property
    def subject(self) -> str | None:
        """The column whose rows belong together."""
        return self.data.subject or (self.bags.id if self.bags else None)

    @property
    def roles(self) -> Roles:
        data = self.data
        columns = {"weight": data.weight, "subject": data.subject, "bag": self.bags.id if self.bags else None}
        named = {role: name_key(name) for role, name in columns.items() if name}
        return Roles(label=name_key(data.label), positive=value_key(data.positive) or None, **named)
