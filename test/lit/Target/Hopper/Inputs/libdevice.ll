; Stands for a libdevice that has no functions.
