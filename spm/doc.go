// Package spm records the streaming performance monitor of a GPU.
package spm
