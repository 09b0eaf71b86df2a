// What several invariants allow for. Each figure follows from how load is measured or served.

/** A report covers the second before it, may be read a second later, and is decided on within two. */
export const DATA_AGE_MS = 4000;

/** The scraper keeps a pod's earlier answer while the others stay within this share of theirs. */
export const READING_TOLERANCE = 0.05;

/**
 * Every workload aims for this share of what a pod can serve. A count that is low by less than
 * the rest queues no request.
 */
export const TARGET_UTILIZATION = 0.7;
