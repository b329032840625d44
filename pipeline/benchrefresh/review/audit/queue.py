from benchrefresh.review.audit.ranking import Suspect as Suspect
