import { findBinaries } from '../../src/sandbox/binaries.ts';

export async function setup() {
  process.env.KUBEBUILDER_ASSETS = await findBinaries({ progress: console.error });
}
