package main

func liveCommands() []command { return []command{devicesCommand()} }
