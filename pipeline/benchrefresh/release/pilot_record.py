from benchrefresh.release.manifest import PilotRecord as PilotRecord
from benchrefresh.release.manifest import Spend as Spend
