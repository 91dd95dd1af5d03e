import sys

from modelglass._cli import main

sys.exit(main())
