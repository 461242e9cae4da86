// Package report holds the one result that every command builds, and its views.
package report
