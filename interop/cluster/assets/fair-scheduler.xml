<allocations>
  <queueMaxAMShareDefault>-1</queueMaxAMShareDefault>
  <queue name="default"><weight>5</weight></queue>
  <queue name="batch"><weight>3</weight></queue>
  <queue name="small"><weight>2</weight></queue>
  <queuePlacementPolicy>
    <rule name="specified" create="false"/>
    <rule name="default"/>
  </queuePlacementPolicy>
</allocations>
