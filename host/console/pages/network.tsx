// A team's traffic, and its rules. An administrator can look at any team.
import { useState } from "preact/hooks";

import { OWN, get } from "../api/http.ts";
import { may, session } from "../api/session.ts";
import type { Team } from "../api/types.ts";
import { SLOW_MS, useLoad } from "../lib/load.ts";
import { Card, Choice, Page } from "../ui/basics.tsx";
import { TeamFlows } from "./flows.tsx";
import { type Policy, Rules, routeOf } from "./policy.tsx";

export function Network() {
  const [team, setTeam] = useState(session.value?.team ?? "");
  const policy = useLoad((signal) => get<Policy>(routeOf(team, "policy"), signal), [team], SLOW_MS);
  const { data: teams = [] } = useLoad(
    async (signal) => (may("administrator") ? get<Team[]>(`${OWN}/teams`, signal) : []),
    [],
  );
  const choice = teams.length > 1 && (
    <Choice
      label="Team"
      of={teams.map(({ name }) => [name, `Team ${name}`])}
      value={team}
      onChange={setTeam}
    />
  );

  return (
    <Page title="Network" actions={choice}>
      <Rules team={team} policy={policy} />
      <Card title="Traffic">
        <TeamFlows team={team} then={policy.reload} />
      </Card>
    </Page>
  );
}
