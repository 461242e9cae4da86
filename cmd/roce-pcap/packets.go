package main

func packetsCommands() []command { return nil }
