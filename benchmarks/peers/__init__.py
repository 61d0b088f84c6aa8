"""The comparison assignment under other graders, each in its quickest documented way."""
