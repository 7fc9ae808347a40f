export function addTo<Key, Member>(groups: Map<Key, Member[]>, key: Key, member: Member): void {
  if (!groups.get(key)?.push(member)) groups.set(key, [member]);
}

/** Keeps the order of the members, and of each key's first appearance. */
export function groupBy<Key, Member>(members: Member[], keyOf: (member: Member) => Key): Map<Key, Member[]> {
  const groups = new Map<Key, Member[]>();
  for (const member of members) addTo(groups, keyOf(member), member);
  return groups;
}

/** The members that share no key with an earlier member of the result. */
export function firstOfEach<Member>(members: Member[], keysOf: (member: Member) => string[]): Member[] {
  const taken = new Set<string>();
  return members.filter((member) => {
    const keys = keysOf(member);
    if (keys.some((key) => taken.has(key))) return false;
    for (const key of keys) taken.add(key);
    return true;
  });
}
