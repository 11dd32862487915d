"""What a user has stated about how the cameras lie."""

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat


class _Stated(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, serialize_by_alias=True)


class Route(_Stated):
    """People can walk from one camera's view to another's."""

    origin: str = Field(alias="from")
    destination: str = Field(alias="to")
    #: The shortest time from leaving one view to entering the other.
    least_seconds: NonNegativeFloat = 0
    one_way: bool = False


class Layout(_Stated):
    """The [layout] table of site.toml. Whatever it leaves out is learned from the footage."""

    #: Whether all cameras' clocks agree, so that no offset is estimated.
    shared_clock: bool = False
    #: Every set of cameras that can see one person at once. An empty list says that there is none.
    overlaps: list[list[str]] | None = None
    #: Every way between the cameras that any route names.
    routes: list[Route] = []

    def states_overlap(self, one: str, other: str) -> bool:
        return any(one in cameras and other in cameras for cameras in self.overlaps or ())

    @property
    def cameras(self) -> set[str]:
        """All that it names."""
        routed = {name for route in self.routes for name in (route.origin, route.destination)}
        return routed.union(*self.overlaps or ())
