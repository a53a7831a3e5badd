"""Who acts and who learns. A mode turns shared state into jobs for the supervisor."""

from a3c.modes import ga3c, hogwild

JOBS = {"hogwild": hogwild.jobs, "ga3c": ga3c.jobs}
