"""Makes the asset that `mmhandlift.synth.model` reads, from the MakeHuman files inside `anny`."""
