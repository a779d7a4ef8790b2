"""Parsing a kernel's source on several threads at once.

Some releases of Python 3.11 raise `SystemError` if a thread enters `ast.parse` while another is inside it.
"""

import os
import threading
from typing import Any

from anytile.frontend import Stock

_lock = threading.RLock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def parse(stock: Stock, function: Any) -> Any:
    with _lock:
        return stock(function)
