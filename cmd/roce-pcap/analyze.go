package main

func analyzeCommands() []command { return nil }
