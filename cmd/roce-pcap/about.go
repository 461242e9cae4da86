package main

func aboutCommands() []command { return nil }
