"""Frozen dataclasses whose fields pydantic validates."""

from collections.abc import Mapping
from dataclasses import fields
from difflib import get_close_matches
from functools import wraps
from typing import Any, cast, dataclass_transform

import pydantic

from lgei.core.errors import LgeiError

_CONFIG = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass_transform(frozen_default=True)
def validated[Settings](cls: type[Settings]) -> type[Settings]:
    """Make `cls` a frozen dataclass that validates its fields against their annotations.

    Parameters
    ----------
    cls : type
        A class with annotated fields.

    Returns
    -------
    type
        The dataclass. Its constructor raises `LgeiError`, naming the field and the value.
    """
    settings_class: Any = pydantic.dataclasses.dataclass(cls, frozen=True, config=_CONFIG)
    initialize = settings_class.__init__

    @wraps(initialize)
    def initialize_or_explain(self: Settings, /, *args: object, **kwargs: object) -> None:
        try:
            initialize(self, *args, **kwargs)
        except pydantic.ValidationError as error:
            raise LgeiError(_format_error(settings_class, error.errors()[0])) from error

    settings_class.__init__ = initialize_or_explain
    return cast(type[Settings], settings_class)


def _format_error(settings_class: Any, error: Mapping[str, Any]) -> str:
    names = [field.name for field in fields(settings_class)]
    location = error["loc"][0]
    if error["type"] == "unexpected_positional_argument":
        return f"{settings_class.__name__} has only {len(names)} settings"
    name = names[location] if isinstance(location, int) else location
    if error["type"] == "unexpected_keyword_argument":
        matches = get_close_matches(name, names, n=1)
        hint = f"did you mean {matches[0]}?" if matches else f"it has {', '.join(names)}"
        return f"{settings_class.__name__} has no setting {name!r}; {hint}"
    if error["type"] == "missing" and len(error["loc"]) == 1:
        return f"{settings_class.__name__} requires the setting {name!r}"
    return f"invalid {name}={error['input']!r}: {error['msg'].lower()}"
