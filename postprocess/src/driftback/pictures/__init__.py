"""Each function that draws takes a `View`, and yields the pictures for which its run has the makings."""
