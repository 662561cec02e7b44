import { DEMO, useCluster } from '../support/cluster.js';
import { copyingCases } from '../support/copying-cases.js';

copyingCases(useCluster(), [DEMO]);
