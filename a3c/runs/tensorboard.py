"""The records as TensorBoard scalars, and the weights as histograms."""

from pathlib import Path

from torch import nn
from torch.utils.tensorboard import SummaryWriter

from a3c.runs.files import writing
from a3c.runs.records import Record


class Board:
    def __init__(self, folder: Path, first_step: int) -> None:
        self._folder = folder
        with writing(folder):
            # A killed run may have charted steps beyond its last save; purging hides them.
            purge = first_step + 1 if first_step else None
            self._writer = SummaryWriter(str(folder), purge_step=purge, flush_secs=10)

    def write(self, record: Record) -> None:
        if record["kind"] not in ("train", "eval"):
            return
        with writing(self._folder):
            for name, value in record.items():
                if name not in ("step", "time") and isinstance(value, int | float):
                    self._writer.add_scalar(f"{record['kind']}/{name}", value, record["step"])
            for rank, speed in enumerate(record.get("machine_speeds", ())):
                self._writer.add_scalar(f"machine_speeds/{rank}", speed, record["step"])

    def histograms(self, model: nn.Module, step: int) -> None:
        with writing(self._folder):
            for name, parameter in model.named_parameters():
                self._writer.add_histogram(f"weights/{name}", parameter.detach(), step)

    def close(self) -> None:
        with writing(self._folder):
            self._writer.close()
