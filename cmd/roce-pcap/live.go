package main

func liveCommands() []command { return nil }
