/** Works through the items, a few at a time. */
export async function inParallel<T>(
  items: readonly T[],
  work: (item: T) => Promise<unknown>,
  width = 6,
): Promise<void> {
  const shared = items.values();
  await Promise.all(
    Array.from({ length: width }, async () => {
      for (const item of shared) await work(item);
    }),
  );
}
