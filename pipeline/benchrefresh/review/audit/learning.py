from benchrefresh.review.audit.ranking import Review as Review
