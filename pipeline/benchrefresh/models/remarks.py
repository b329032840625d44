from benchrefresh.models.names import dropped_notes as dropped_notes
from benchrefresh.models.names import gap_notes as gap_notes
from benchrefresh.models.names import served_notes as served_notes
