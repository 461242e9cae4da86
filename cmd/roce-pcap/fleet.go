package main

func fleetCommands() []command { return nil }
