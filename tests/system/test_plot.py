from pathlib import Path

from helpers import RUN, events, records_of, train_while, wait_for

from a3c.cli import main


def test_a_run_is_drawn_while_it_goes():
    def script():
        wait_for(lambda: records_of(RUN, "eval"))
        assert not events("run_ended")
        for name in ("f.png", "f.pdf"):
            main(["plot", str(RUN), "-o", name, "--health", "--score", "eval"])

    train_while(script)
    assert Path("f.png").read_bytes()[1:4] == b"PNG" and Path("f.pdf").read_bytes()[1:4] == b"PDF"
