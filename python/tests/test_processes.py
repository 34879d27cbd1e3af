import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import fewfit
import numpy as np
from fewfit import FewFitClassifier
from sklearn.model_selection import cross_val_predict

ENDLESS = """
import numpy as np
from fewfit import FewFitClassifier
X, y = np.random.default_rng(0).normal(size=(64, 4)), np.arange(64) % 2
try:
    FewFitClassifier(epochs=10**6, batch_size=2, folds=0, n_jobs=1, verbose=True).fit(X, y)
except KeyboardInterrupt:
    import threading
    print(threading.active_count(), FewFitClassifier(epochs=1, folds=0).fit(X, y).classes_)
"""


def test_progress_shows_and_ctrl_c_stops_the_work(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        try:
            shown = b""
            while b" left" not in shown:  # Python draws the bar, so it is not held up by the work.
                shown += (more := child.stderr.read1())
                assert more, shown
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0] == b"1 [0 1]\n"
        finally:
            child.kill()
    assert not list(tmp_path.iterdir())


def refit_and_predict(model, X, y, pipe):
    pipe.send((model.predict_proba(X), model.fit(X, y).predict_proba(X)))


def test_threads_forks_and_joblib_give_the_same_answers(blobs):
    X, y = blobs
    model = FewFitClassifier(effort="quick", n_jobs=2).fit(X, y)
    expected = model.predict_proba(X)
    with ThreadPoolExecutor(4) as pool:
        for got in pool.map(model.predict_proba, [X] * 16):
            np.testing.assert_array_equal(got, expected)

    forking = multiprocessing.get_context("fork")
    ours, theirs = forking.Pipe()
    child = forking.Process(target=refit_and_predict, args=(model, X, y, theirs), daemon=True)
    child.start()
    assert ours.poll(60)
    np.testing.assert_array_equal(ours.recv(), [expected, expected])
    child.join()

    alone, spread = (
        cross_val_predict(model, X, y, cv=2, n_jobs=n, method="predict_proba") for n in (1, 2)
    )
    np.testing.assert_array_equal(alone, spread)


def test_the_package_imports_nothing_until_it_is_used():
    code = "import sys, fewfit; print({'numpy', 'sklearn', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    version = subprocess.check_output([sys.executable, "-m", "fewfit", "--version"], text=True)
    assert version == f"fewfit {fewfit.__version__}\n"
