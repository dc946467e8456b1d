// The host's clock.
#ifndef WGF_BASE_CLOCK_H
#define WGF_BASE_CLOCK_H

// Seconds since some fixed moment.
double wgf_now(void);

#endif
