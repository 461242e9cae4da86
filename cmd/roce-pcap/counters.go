package main

func counterCommands() []command { return nil }
