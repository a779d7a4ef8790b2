"""Ctrl-C stops a loop that only computes, wherever its work is and whichever thread runs it."""

from commands import python

SCRIPT = """
    import os, signal, threading, time
    import anytile, numpy as np, triton, triton.language as tl

    @triton.jit
    def add_slowly(x, y):
        return tl.sin(x) + tl.cos(y)

    @triton.jit
    def spin(data, rounds, WHERE: tl.constexpr):
        at = data + tl.arange(0, 65536)
        x, left = tl.load(at), tl.load(rounds + tl.program_id(0))
        if WHERE == "condition":
            while tl.max(tl.sin(x * left), 0) > -2 and left > 0:
                left -= 1
        else:
            for _ in range(left):
                if WHERE == "body":
                    x = tl.sin(x)
                elif WHERE == "combiner":
                    x = tl.associative_scan(x, 0, add_slowly)
                elif tl.program_id(0) < 5:
                    x = tl.sin(x)
        tl.store(at, x + left)

    anytile.enable("cpu")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    data, endless = np.ones(65536, "f4"), 2**31 - 1
    # The launching thread takes the first program, so a long second one is left to the pool.
    cases = [("body", [endless]), ("condition", [endless]), ("combiner", [endless]), ("branch", [100, endless])]
    for where, rounds in cases:
        spin[(1,)](data, np.zeros(1, "i4"), where)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        signal.setitimer(signal.ITIMER_VIRTUAL, 3)  # Seconds of CPU time, after which the process is killed.
        try:
            spin[(len(rounds),)](data, np.array(rounds, "i4"), where)
        except KeyboardInterrupt:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            print(where)
"""


def test_ctrl_c_stops_a_loop_that_only_computes(tmp_path):
    assert python(tmp_path, SCRIPT, ANYTILE_NUM_THREADS="2").split() == ["body", "condition", "combiner", "branch"]
