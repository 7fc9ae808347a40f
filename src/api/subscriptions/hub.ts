/** What a room does while it has members. */
export interface Room<Member> {
  /** Sends the current state to a new member. */
  onJoin(member: Member): void;
  close(): void;
}

/** Groups subscribers by key. A room opens with its first member and closes with its last. */
export class Hub<Member, Kind extends Room<Member> = Room<Member>> {
  private readonly entries = new Map<string, { members: Set<Member>; room: Kind }>();

  constructor(private readonly open: (key: string, members: ReadonlySet<Member>) => Kind) {}

  /** Returns a function that removes the member. */
  join(key: string, member: Member): () => void {
    let entry = this.entries.get(key);
    if (!entry) {
      const members = new Set<Member>();
      entry = { members, room: this.open(key, members) };
      this.entries.set(key, entry);
    }
    const { members, room } = entry;
    members.add(member);
    room.onJoin(member);
    return () => {
      if (!members.delete(member) || members.size > 0) return;
      this.entries.delete(key);
      room.close();
    };
  }

  room(key: string): Kind | undefined {
    return this.entries.get(key)?.room;
  }

  sizes(): Map<string, number> {
    return new Map(Array.from(this.entries, ([key, { members }]) => [key, members.size]));
  }

  rooms(): Kind[] {
    return Array.from(this.entries.values(), (entry) => entry.room);
  }
}
