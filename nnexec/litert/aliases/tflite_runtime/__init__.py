"""Stands in for the package of this name. If that is installed, its other modules stay in reach."""

import pkgutil

from nnexec.litert.aliases import replace_modules

__version__ = "2.14.0"
__path__ = pkgutil.extend_path(__path__, __name__)
replace_modules(__name__)
