"""The base of every record and setting: immutable, strict about keys, and read from TOML with plain errors."""

import hashlib
import json
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from fairgate.errors import InputError


def _as_text(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


# A label or a group as people type it in TOML: `1`, `true` or `"yes"`.
Value = Annotated[str, BeforeValidator(_as_text)]


class NewerFormatError(ValueError):
    pass


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,  # a command builds only the validators it uses
        validate_by_name=True,
        serialize_by_alias=True,
    )

    @classmethod
    def parse(cls, content: Any, source: str) -> Self:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            problems = "; ".join(_describe(problem) for problem in error.errors())
            raise InputError(f"{source}: {problems}") from None

    @classmethod
    def from_stored(cls, text: str) -> Self:
        """A later release may have added fields. They are passed over, but not one that is in use in a `Terms`."""
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            if any(problem["type"] != "extra_forbidden" for problem in error.errors()):
                raise
            for problem in error.errors():
                if problem["input"] and (issubclass(cls, Terms) or "policy" in problem["loc"]):
                    raise NewerFormatError(
                        f"sets {problem['loc'][-1]!r}, which only a newer fairgate can judge. Upgrade."
                    ) from None
        return cls.model_validate_json(text, extra="ignore")

    @classmethod
    def from_toml(cls, path: Path | str) -> Self:
        try:
            content = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
        return cls.parse(content, str(path))

    def digest(self) -> str:
        """SHA-256 of the content. Defaults are left out, so a new optional field changes no stored digest."""
        content = self.model_dump(mode="json", exclude_defaults=True)
        return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


class Terms(Record):
    """A record of what is allowed. A reader that passed over a part of it could allow too much."""


def _describe(problem: Any) -> str:
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    if problem["type"] == "extra_forbidden":
        return f"unknown key '{place}'"
    if problem["type"] == "missing":
        return f"missing key '{place}'"
    message: str = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
