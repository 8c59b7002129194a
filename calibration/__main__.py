"""python -m calibration [AREA...]"""

from tools.tables import run_areas

run_areas("calibration", lambda area: area.rows())
