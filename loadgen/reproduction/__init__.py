"""The thesis's experiments (figure 3.2 and chapter 4), for `loadgen reproduce`.

`experiment` says what is run; `overlays` and `controls` measure it; `store` keeps each finished
part; `check` repeats one point on real processes; `figures` and `report` show the results.
"""
