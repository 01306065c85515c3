"""The paper's claims, and the rule that decides whether each is reproduced."""

import tomllib
from math import isnan
from pathlib import Path

from lgei.core.errors import FileError, LgeiError
from lgei.core.validation import validated
from lgei.study.cache import PROJECT_DIRECTORY

VERDICT_RULE = (
    "A figure is reproduced if our mean lies within its stated margin of the paper's. A statement "
    "is reproduced if our whole 95% interval lies on the side that it claims."
)


@validated
class Claim:
    """An entry of data/claims.

    Attributes
    ----------
    section, text, paper : str
        Where the paper makes the claim, the claim, and the paper's figure for it.
    measure : str
        The name under which a notebook reports our value.
    difference : bool
        Whether the measure is a difference of two fractions, shown in percentage points.
    about, within : float
        For a figure: the paper's value, and the margin around it.
    above, below : float
        For a statement: the bounds on our confidence interval.
    untestable : str
        The reason why the claim has no measure.
    topic : str
        The section of the article that discusses the claim if it is not reproduced.
    """

    section: str
    text: str
    paper: str = ""
    measure: str = ""
    difference: bool = False
    about: float | None = None
    within: float = 0.10
    above: float | None = None
    below: float | None = None
    untestable: str = ""
    topic: str = ""

    @property
    def unit(self) -> str:
        """The suffix of the measure multiplied by 100."""
        return " points" if self.difference else "%"

    @property
    def criterion(self) -> str:
        """The range against which the measure is tested, as text."""
        if self.about is not None:
            low, high = max(self.about - self.within, 0), min(self.about + self.within, 1)
            return f"mean from {100 * low:.3g} to {100 * high:.3g}{self.unit}"
        bounds = {"above": self.above, "below": self.below}.items()
        return " and ".join(
            f"{side} {100 * bound:g}{self.unit}" for side, bound in bounds if bound is not None
        )

    def compute_verdict(self, mean: float, low: float, high: float) -> str:
        """Apply VERDICT_RULE to our `mean` and its interval from `low` to `high`."""
        if isnan(mean) or (self.about is None and isnan(low)):
            return "cannot be tested here"
        if self.about is not None:
            holds = abs(mean - self.about) <= self.within
        else:
            is_above = self.above is None or low > self.above
            holds = is_above and (self.below is None or high < self.below)
        return "reproduced" if holds else "not reproduced"


def read_claims(directory: Path = PROJECT_DIRECTORY / "data" / "claims") -> list[Claim]:
    """Read the claims of every TOML file in `directory`, in the order of the paper's sections."""
    claims = []
    for path in sorted(directory.glob("*.toml")):
        try:
            claims += [Claim(**entry) for entry in tomllib.loads(path.read_text("utf-8"))["claim"]]
        except (LgeiError, tomllib.TOMLDecodeError) as error:
            raise FileError(path, str(error)) from error
    return sorted(claims, key=lambda claim: claim.section)


def read_paper_figures() -> dict[str, float]:
    """Return the paper's value of each measure that has one, such as "N3/1, VLP-16"."""
    return {claim.measure: claim.about for claim in read_claims() if claim.about is not None}
