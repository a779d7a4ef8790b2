"""What anytile adds to Triton's front end. `anytile.patches` lists each place where it attaches.

A hook takes the function that it replaces as its first argument, `stock`.
"""

from collections.abc import Callable
from typing import Any

Stock = Callable[..., Any]
