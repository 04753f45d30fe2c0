// Stands in for librocprofiler-sdk-roctx, of which there is no package.
int roctxProfilerPause(unsigned long thread) { return (void)thread, 0; }
int roctxProfilerResume(unsigned long thread) { return (void)thread, 0; }
