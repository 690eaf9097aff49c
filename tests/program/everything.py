"""A tiny run that writes a file of every kind."""

DECK = """
particles = 300
data = { kind = "gaussian", mean = 1, std = 0.5 }
sde = { kind = "vp" }
forward = { steps = 8, snapshots = 2, pilot = 0, paths = 2 }
fokker_planck = { cells = 32, backward = "x", points = 16 }
train = { steps = 4, hidden = [8] }
encode = { points = 20, steps = 8 }
reverse = { steps = 8, snapshots = 2, pilot = 0, paths = 2 }
wgan = { steps = 2, hidden = [8] }
measure = { metrics = ["gelbrich"] }
bound = { points = 16, times = 8, samples = 256 }
cnp = { steps = 2, hidden = [8], test_tasks = 16, context = "seen.csv", targets = "seen.csv" }
checkpoint = { keep_last = true }
"""


def write_deck(driftback):
    driftback.write("seen.csv", "x,y\n0.5,0.25\n-1,0.75\n")
    return driftback.write("everything.toml", DECK)
