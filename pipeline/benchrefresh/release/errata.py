from benchrefresh.release.review_record import Erratum as Erratum
from benchrefresh.release.review_record import errata as errata
