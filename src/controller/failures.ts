import { ApiError, TimeoutError } from '../kube/errors.ts';
import type { FailureKind } from './notices.ts';

/** A live read did not bear out what the cache says. */
export class UnconfirmedError extends Error {}

/** etcd's and gRPC's refusals of an oversized object reach us as a 500. */
const TOO_LARGE = /request is too large|larger than max/i;
const ADMISSION = /admission webhook|ValidatingAdmissionPolicy/;

export function classifyFailure(error: unknown): FailureKind {
  if (error instanceof UnconfirmedError) return 'raced';
  // A timeout may be one namespace's slow webhook, so it does not stop the others.
  if (!(error instanceof ApiError)) return error instanceof TimeoutError ? 'failed' : 'unavailable';
  const { code, message, status } = error;
  if (code < 500 && ADMISSION.test(message)) return 'refused';
  if (code === 401 || code === 429 || (code === 503 && error.retryAfterMs)) return 'unavailable';
  const terminating = status.details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating');
  if (code === 404 || code === 409 || terminating) return 'raced';
  if (code === 413 || code === 422 || TOO_LARGE.test(message)) return 'rejected';
  return code >= 400 && code < 500 ? 'refused' : 'failed';
}
