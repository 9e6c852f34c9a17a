"""What reading a source gives: its examples, and an account of everything else."""

import dataclasses

from cxr_jax.data.examples import Example, LeftOut

LOCAL_FILES = "local files"
SYNTHETIC = "synthetic images, not radiographs"


@dataclasses.dataclass(frozen=True)
class Listing:
    """Each file or row of a source is an example, an example's mask, or left out."""

    examples: list[Example]
    origin: str = LOCAL_FILES  # how the images relate to a published set
    left_out: list[LeftOut] = dataclasses.field(default_factory=list)
    reading: list[str] = dataclasses.field(default_factory=list)  # how it was read, in sentences
    lists_findings: bool = False  # whether each label is a list of findings, and not a class
    picked_finding: str = ""  # the one finding whose presence the classes 1 and 0 stand for

    def revised(
        self,
        examples: list[Example],
        left_out: list[LeftOut] | None = None,
        reading: list[str] | None = None,
    ) -> "Listing":
        """The listing with other examples, and with more left out and more said."""
        return dataclasses.replace(
            self,
            examples=examples,
            left_out=self.left_out + (left_out or []),
            reading=self.reading + (reading or []),
        )
