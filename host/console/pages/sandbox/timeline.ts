// Lays a tree of checkpoints out in time, newest first, in as few lanes as it takes.

export interface Checkpoint {
  number: number;
  parent: number | null;
  label: string;
  createdAt: string;
  storedMB: number;
  automatic: boolean;
  head: boolean;
}

/** The present, as one more point. */
export const NOW = Infinity;

export interface Point {
  number: number;
  parent: number | null;
  /** None for the present. */
  checkpoint?: Checkpoint;
  lane: number;
  /** Whether the present descends from it. */
  isOnPath: boolean;
  /** Lanes that come down to it from its children, and those that go past it. */
  arriving: number[];
  passing: number[];
}

export function layOut(checkpoints: Checkpoint[]): Point[] {
  const head = checkpoints.find((each) => each.head)?.number ?? null;
  const rows = [
    { number: NOW, parent: head },
    ...checkpoints.toReversed().map((checkpoint) => ({ ...checkpoint, checkpoint })),
  ];
  /** The point that each lane leads down to. The present takes the first, and so do its ancestors. */
  const lanes: (number | null)[] = [];
  const where = (holds: (to: number | null) => boolean) =>
    lanes.flatMap((to, lane) => (holds(to) ? [lane] : []));

  return rows.map((row) => {
    const arriving = where((to) => to === row.number);
    const passing = where((to) => to !== null && to !== row.number);
    const lane = arriving[0] ?? where((to) => to === null)[0] ?? lanes.length;
    for (const ended of arriving) lanes[ended] = null;
    lanes[lane] = row.parent;
    return { ...row, lane, isOnPath: lane === 0, arriving, passing };
  });
}
