"""Exports a run as a bundle: conversion, quantisation and the gate."""
