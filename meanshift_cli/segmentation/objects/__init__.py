"""The hierarchy by objects, in which learned cues decide which regions join first.

`leaves` finds the regions to start from, with the help of `full_size`. `cues` adds up what is known
of each region and boundary, and `merging` joins them. The weights in model.npz are fitted by
training/fit_merging.py, which must be run again after any change to the cues or the features.
"""
