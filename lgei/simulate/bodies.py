"""Simulated subjects: body proportions, clothing and the populations they are drawn from."""

from dataclasses import dataclass, replace

import numpy as np

from lgei.simulate.gaits import Gait, ModelGait
from lgei.simulate.random_streams import Seed, create_generator


@dataclass(frozen=True)
class Build:
    """Body proportions.

    Attributes
    ----------
    stature : float
        Barefoot height in metres.
    legs, arms, shoulders, hips, girth, chest, belly, head : float
        Ratios to the mean of adults of that stature.
    blocky : bool
        Whether the body has cylindrical limbs and a square trunk instead of tapered parts.
    """

    stature: float = 1.75
    legs: float = 1.0
    arms: float = 1.0
    shoulders: float = 1.0
    hips: float = 1.0
    girth: float = 1.0
    chest: float = 1.0
    belly: float = 1.0
    head: float = 1.0
    blocky: bool = False

    # Segment lengths in metres, from rounded anthropometric ratios for adults.
    @property
    def ankle(self) -> float:
        """Height of the ankle joint above the sole."""
        return 0.04 * self.stature

    @property
    def thigh(self) -> float:
        """Distance from hip to knee."""
        return 0.242 * self.stature * self.legs

    @property
    def shank(self) -> float:
        """Distance from knee to ankle."""
        return 0.24 * self.stature * self.legs

    @property
    def skull(self) -> float:
        """Distance from the base of the neck to the crown."""
        return 0.17 * self.stature * self.head

    @property
    def trunk(self) -> float:
        """Distance from the pelvis to the base of the neck."""
        return self.stature - self.skull - self.thigh - self.shank - self.ankle


@dataclass(frozen=True)
class Outfit:
    """Clothing and carried objects.

    Attributes
    ----------
    top, trousers, sole, hair : float
        Thickness added to the body, in metres.
    coat : float
        Fraction of the thigh that a coat covers, from 0 to 1.
    backpack : float
        Depth of a backpack in metres, or 0 for none.
    bag : float
        Length of a bag at the hip in metres: positive on the left, negative on the right.
    """

    top: float = 0.01
    trousers: float = 0.01
    sole: float = 0.02
    hair: float = 0.01
    coat: float = 0.0
    backpack: float = 0.0
    bag: float = 0.0


@dataclass(frozen=True)
class Person:
    """A simulated subject.

    Attributes
    ----------
    name : str
        Label in the ground truth.
    build : Build
    outfit : Outfit
    gait : Gait
    habit_seed : int
        Seed of the subject's gesture habits, constant across scenes.
    """

    name: str
    build: Build
    outfit: Outfit
    gait: Gait
    habit_seed: int = 0

    @property
    def stature(self) -> float:
        """Barefoot height in metres."""
        return self.build.stature


@dataclass(frozen=True)
class Population:
    """A distribution of subjects. The defaults describe adults in light clothing.

    Attributes
    ----------
    sd_scale : float
        Multiplier of every between-subject standard deviation.
    stature : float
        Mean barefoot height in metres.
    girth : float
        Mean of `Build.girth`.
    max_clothing_m : float
        Maximum thickness of clothing and hair.
    coat_fraction, backpack_fraction, bag_fraction : float
        Probability that an outfit includes the item.
    blocky : bool
        See `Build.blocky`.
    """

    sd_scale: float = 1.0
    stature: float = 1.75
    girth: float = 1.0
    max_clothing_m: float = 0.025
    coat_fraction: float = 0.0
    backpack_fraction: float = 0.0
    bag_fraction: float = 0.0
    blocky: bool = False

    def draw_build(self, rng: np.random.Generator) -> Build:
        """Draw body proportions from `rng`, clipped at 2.5 standard deviations."""

        def draw_deviation(sd: float) -> float:
            return float(self.sd_scale * sd * np.clip(rng.normal(), -2.5, 2.5))

        # The SD of stature is that of the Kinect set. The others are rounded values at fixed
        # stature: girth scales with the square root of BMI, whose relative SD is about 1/6.
        return Build(
            stature=self.stature + draw_deviation(0.095),
            legs=1 + draw_deviation(0.025),
            arms=1 + draw_deviation(0.025),
            shoulders=1 + draw_deviation(0.05),
            hips=1 + draw_deviation(0.05),
            girth=self.girth * (1 + draw_deviation(0.08)),
            chest=1 + draw_deviation(0.05),
            belly=1 + draw_deviation(0.07),
            head=1 + draw_deviation(0.035),
            blocky=self.blocky,
        )

    def draw_outfit(self, rng: np.random.Generator) -> Outfit:
        """Draw an outfit from `rng`."""
        top, trousers, hair = rng.uniform(0.003, self.max_clothing_m, 3).tolist()
        coat, backpack, bag = (
            rng.random(3) < (self.coat_fraction, self.backpack_fraction, self.bag_fraction)
        ).tolist()
        return Outfit(
            top=top + 0.015 * coat,
            trousers=trousers,
            sole=rng.uniform(0.01, 0.04),
            hair=hair,
            coat=coat * rng.uniform(0.3, 1),
            backpack=backpack * rng.uniform(0.12, 0.24),
            bag=bag * rng.uniform(0.25, 0.4) * float(rng.choice((-1, 1))),
        )


ORDINARY = Population()
"""The study's population."""
WIDE = Population(
    sd_scale=1.4, stature=1.72, max_clothing_m=0.04, coat_fraction=0.2, backpack_fraction=0.15
)
"""The training population."""
UNLIKE = Population(
    girth=1.1,
    max_clothing_m=0.035,
    coat_fraction=0.3,
    backpack_fraction=0.15,
    bag_fraction=0.25,
    blocky=True,
)
"""The validation population, with a body geometry and bags that `WIDE` lacks."""


def draw_people(count: int, seed: Seed, population: Population = ORDINARY) -> list[Person]:
    """Draw subjects named P1, P2 and so on.

    Parameters
    ----------
    count : int
        Number of subjects. The first subjects do not depend on it.
    seed : int or tuple of int
    population : Population

    Returns
    -------
    list of Person
    """
    generators = (create_generator("person", seed, index) for index in range(count))
    return [
        Person(
            f"P{number}",
            population.draw_build(rng),
            population.draw_outfit(rng),
            ModelGait.draw(rng, population.sd_scale),
            habit_seed=int(rng.integers(2**31)),
        )
        for number, rng in enumerate(generators, 1)
    ]


def change_clothes(person: Person, seed: Seed, population: Population = ORDINARY) -> Person:
    """Draw another outfit for a subject.

    Parameters
    ----------
    person : Person
    seed : int or tuple of int
    population : Population
        Distribution of the new outfit.

    Returns
    -------
    Person
        The same body and gait in the new outfit.
    """
    return replace(
        person, outfit=population.draw_outfit(create_generator("outfit", seed, person.habit_seed))
    )


def make_child(person: Person, stature: float = 1.1) -> Person:
    """Give a subject a child's proportions and cadence.

    Parameters
    ----------
    person : Person
        A subject with a `ModelGait`.
    stature : float
        Barefoot height in metres.

    Returns
    -------
    Person
    """
    assert isinstance(person.gait, ModelGait)
    build, (stride_s, *angles) = person.build, person.gait.parameters
    ratio = stature / build.stature
    child_build = replace(
        build,
        stature=stature,
        legs=build.legs * ratio**0.15,
        head=build.head * ratio**-0.4,
        girth=build.girth * ratio**0.45,
        shoulders=build.shoulders * ratio**0.25,
    )
    # At equal Froude number, stride time scales with the square root of size.
    return replace(person, build=child_build, gait=ModelGait((stride_s * ratio**0.5, *angles)))
